workers: 4
region: north
