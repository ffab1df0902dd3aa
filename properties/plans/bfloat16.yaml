# The defaults with and without `enable_amp`, which changes nothing on a device with no bfloat16.
title: Training in float32 and in bfloat16
datasets: [game-video-cold, sport-phone-overlap]
seeds: [2020, 2021, 2022]
columns: [NDCG@10]
percent: true
models:
  - {model: CDRIB, datasets: [game-video-cold]}
  - {model: CDRIB, label: CDRIB in bfloat16, datasets: [game-video-cold], settings: {enable_amp: true}}
  - {model: DisenCDR, datasets: [sport-phone-overlap]}
  - {model: DisenCDR, label: DisenCDR in bfloat16, datasets: [sport-phone-overlap], settings: {enable_amp: true}}
sections:
  - {title: CDRIB, models: [CDRIB, CDRIB in bfloat16], reference: CDRIB}
  - {title: DisenCDR, models: [DisenCDR, DisenCDR in bfloat16], reference: DisenCDR}
