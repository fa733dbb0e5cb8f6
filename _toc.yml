format: jb-book
root: book/index
parts:
  - caption: Scale coding
    chapters:
      - file: notebooks/scale_invariance
      - file: notebooks/absolute
      - file: notebooks/relative
      - file: notebooks/partitions
      - file: notebooks/bag_of_deep_features
  - caption: Its results
    chapters:
      - file: notebooks/stanford40
  - caption: MOP on SPP-net
    chapters:
      - file: notebooks/spp
      - file: notebooks/mop
      - file: notebooks/sun397
  - caption: Manual
    chapters:
      - file: book/running
      - file: book/datasets
      - file: book/departures
      - file: book/speed
      - file: book/records
      - file: book/api
      - file: book/developing
      - file: book/status
