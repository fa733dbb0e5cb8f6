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
      - file: notebooks/baselines
      - file: notebooks/willow
      - file: notebooks/voc2010
        title: VOC 2010 (waiting for data)
      - file: notebooks/voc2012
        title: VOC 2012 (waiting for data)
      - file: notebooks/stanford40
      - file: notebooks/hat27
        title: HAT-27 (waiting for data)
      - file: notebooks/mit67
  - caption: MOP on SPP-net
    chapters:
      - file: notebooks/spp
      - file: notebooks/mop
      - file: notebooks/sun397
      - file: notebooks/scenes15
  - caption: Beyond
    chapters:
      - file: notebooks/controls
      - file: notebooks/readings
      - file: notebooks/more_for_less
      - file: notebooks/modern_backbones
      - file: notebooks/your_idea
      - file: notebooks/your_photos
  - caption: Reference
    chapters:
      - file: book/claims
      - file: book/glossary
      - file: book/departures
      - file: book/citing
  - caption: Manual
    chapters:
      - file: book/installing
      - file: book/running
      - file: book/settings
      - file: book/networks
      - file: book/photographs
      - file: book/inputs
      - file: book/hardware
      - file: book/datasets
      - file: book/speed
      - file: book/records
      - file: book/api
      - file: book/developing
      - file: book/status
