"""RecBole's datasets and loaders, adapted to carry a `Split`."""
