# The data sets that "data get" knows. Under "pairs", each domain names its folder, source first.
published_settings:
  cross_domain: {split: given, evaluate: both}
  sampled_candidates: 999
  valid_metric: NDCG@10

# For the splits that were published with no validation rows.
hold_out: {max_users: 2000, seed: 2020}

ml-100k-pair:
  genres: [Drama, Comedy]
  settings:
    cross_domain: {split: cold_start, evaluate: both}
    valid_metric: NDCG@10

beauty-electronics-next:
  domains: [beauty, electronics]
  settings:
    cross_domain: {split: next, evaluate: both}
    sampled_candidates: 999
    valid_metric: NDCG@10
  origin:
    credit: Bian et al., WWW 2025 (ABXI)
    url: https://raw.githubusercontent.com/DiMarzioBian/ABXI/72e52c9f85c740cb5dbdab11f7e5a70eb28ae00d/data/
    checksums:
      abe/abe_50_preprocessed.txt: e13235003725700fdc709eb78a8865bd7e4ab75dc28ae569f7a4cebcdab1e33b
      abe/map_item_50.txt: 4e144f3fea1a5e8037cd56167a084ce4d73c6ccc123187055470b3da9818de74
      abe/map_user_50.txt: efcec3a6a523c25753390afee0cb2ad74f68de5dfaf27574e4108e97b8452d24

papers:
  - credit: Cao et al., ICDE 2022 (CDRIB)
    url: https://raw.githubusercontent.com/cjx96/CDRIB/bd9894565ce06e9ab187f8a52ba03919aaee5e13/dataset/
    cold_start: true
    pairs:
      game-video-cold: {game: game_video, video: video_game}
      cloth-sport-cold: {cloth: cloth_sport, sport: sport_cloth}
      phone-elec-cold: {phone: cell_electronic, elec: electronic_cell}
      music-movie-cold: {music: cd_movie, movie: movie_cd}
    checksums:
      cd_movie/test.txt: 0d484e47f49728cb082f93044ba6336d60d407c8c0d08b72f34d693d1228ce6b
      cd_movie/train.txt: blob:d6a0a7459f0f02d6b097901ca7403211ff5eeff1
      cd_movie/valid.txt: 8c595e5651980c79628d1a9b5f6f830aa7dbdb62762c4b0a3bcae9b0879bc0c6
      cell_electronic/test.txt: 92d82171b2da837731b6dd40866308575de3a02ef1f2643292113db1628a65cf
      cell_electronic/train.txt: 530baed970f4538c8cc4181e176e3967dff066e15be6d407aaf2056af8e8ae3e
      cell_electronic/valid.txt: 575aa5052157db6d181c4a51adf90e893772ea6d83691de360bf53ec877530ad
      cloth_sport/test.txt: 4980e2e43f9523f9f4633e36e7c84b84caa0d09324f7c768d4985425a2832077
      cloth_sport/train.txt: 12885bf488ae0e3ef11c4dbc518f4bcc82dcccca799ae0506a21a4ce1ccff0c2
      cloth_sport/valid.txt: f53c435ca8ec036048adcdf495e109dd7fc5f0917d1efdc29f4817f86a3f8fee
      electronic_cell/test.txt: a684a32d4d212b18aaa031e1e889858591e74878ac6b41684b28ec0bf20fa9c7
      electronic_cell/train.txt: blob:7971abbaa83bda822af604215869e6eba3e3b281
      electronic_cell/valid.txt: b0cba9a483781f6ee4da82ccd78ec6f5021553340416e19df1428486bbd62eed
      game_video/test.txt: b61703adcb7c9b0a8e4b61c865b650aee05b84fba7e15d690f0b50df3aa85bdc
      game_video/train.txt: 758f443fde7211f7253d22999d4c94eb6a07ba10661d38ef3a72a5c78c70105f
      game_video/valid.txt: e6dace5c64d53c0df3b09ed606a530b22d5147da068c0ae4e5bf8f805381a973
      movie_cd/test.txt: 4d47a5a03ea612ce80d39d978c160fd58c38c6b368557f58b077bae753eb337b
      movie_cd/train.txt: blob:0b309abcc1e39f8841089746496765e917ec0193
      movie_cd/valid.txt: 06c6dd53e71f59671f7b22fdf827122df05f5ddabdc668fca4f5d0d974816415
      sport_cloth/test.txt: 6f15fea0aa3ec02e4609aa4245ac7a4c6ea3c5e30d662ed1155698ab606e2582
      sport_cloth/train.txt: 9c85ed3ce03c67d97cbf5f7789c70d74e47187d7ec0c5d220943f7ed4a92a4fc
      sport_cloth/valid.txt: a7a61b75096decef81dc5e59efee15bf5af748ba123ddb22d373fc71ae4537df
      video_game/test.txt: ba2cb882b8369635a2d72703f4ccbd961475064479c8727ef7cc3d973e800abd
      video_game/train.txt: fcba16c5d28a052ae4251d5db055397fac34cb9a6bba36506d195982aacae887
      video_game/valid.txt: 2da785b3a1e7e1dbb4c0fcc35e47ea8654b7c4dbd4313f808da2a4e346cde812

  - credit: Cao et al., SIGIR 2022 (DisenCDR)
    url: https://raw.githubusercontent.com/cjx96/DisenCDR/4e6d60bad4d5185c99ab60423b48f87f88aa03a3/dataset/
    cold_start: false
    pairs:
      sport-phone-overlap: {sport: sport_phone, phone: phone_sport}
      sport-cloth-overlap: {sport: sport_cloth, cloth: cloth_sport}
      elec-phone-overlap: {elec: electronic_phone, phone: phone_electronic}
      elec-cloth-overlap: {elec: electronic_cloth, cloth: cloth_electronic}
    checksums:
      cloth_electronic/test.txt: 0b604b69d3eb531bf99a11e2322f247694f7a593905e0c0c04c54e2a58fb0f78
      cloth_electronic/train.txt: 678124e0dbf8d162041f8b656bd5e89ee2a678df2c85812f94fd7c0bd2062f6f
      cloth_sport/test.txt: 0d034810261027b080d506399426d3eb4f26b4b90a121fe79ebaef246a82b1bd
      cloth_sport/train.txt: 3e039ec9baff975cb47722c4704f7d2103c2bbf2a3c30ed2d264e17b69d4fd0a
      electronic_cloth/test.txt: 1a1a5ce75f986052afc05337ea5d1e5ac44c7017f06f1ecc5ccadb523aadf08d
      electronic_cloth/train.txt: fbccec759f2acfec35927c07a1a4bd911f75106de34d6b21e7d7a8a7ffc68e81
      electronic_phone/test.txt: 322a8e4c7b5d10e2a3d91dbb2d7833eaf2ba684f4c5109dc1ea4e6ee08119c46
      electronic_phone/train.txt: cb09610ab143478097937c235c4932fe39b5c664d434dd5abba3c5eb5d75f028
      phone_electronic/test.txt: a3d0d2fb03c25994c3509af3acc6eeca5009b00751f9b12e28fdf52843a027c6
      phone_electronic/train.txt: a439eb3fdf4d08e58da1d86e1f711cf0acf59f28944d347ad4b3fb9454df54f9
      phone_sport/test.txt: 1665b2846c5011ca870ff79bcfb3cc632aa3eeaa6ea9853ee45549ac0858b444
      phone_sport/train.txt: d38cd0da5379bbec03a19cc3eb95a8b52caeeb179dfb515ba2d894b1e193572d
      sport_cloth/test.txt: 7b43d370047f23cbc6862188aba53b3a3241948255584a1f3f5c189118f16490
      sport_cloth/train.txt: 45c517a6fc7721f168411b69eb3f6e6ef896bbe06f599f6f7b4a5844ff925629
      sport_phone/test.txt: 5ff3bc25da94612e7a35672edba277c4acc497cc8d87d268bca891e64dc98640
      sport_phone/train.txt: c55f3f576465795163f45cdb6df9484626dfbb12799393a7d06e4401cfcb6f3a
