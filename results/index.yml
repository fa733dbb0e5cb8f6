# Every result of the book. `replicate reproduce --all --data DIR --out DIR` makes them from this file.
#
# A new result is declared here, and committed, before its test list is scored. One that has no file beside this one has
# not been run yet. book/departures.md says which choices were made after a test list had been seen.
#
#   about      What it holds.
#   kind       `run`, a record, unless it is a learning curve (`curve`, `pyramids`) or another study.
#   data       The data set, which must be complete unless `sample` names a list in samples/.
#   settings   Its declaration: the keywords of `replicate.run`, or of the study. `precision` is for its first making.
#   minutes    Its cost on two cores of an AMD EPYC from an empty cache, and `gigabytes` of cache, as `--dry-run`
#              estimates a run's. Results that share a pass through the network cost less together.
#   role       How the claims use it: as a `main` run of a paper's methods, another `reading`, or another `network`.
#   part_of    The record to which the book joins it. It is run apart because it is slow.
#   thinned    Patterns of the variants that keep only their metrics, to save room, except those that are `kept`.
#
# benchmarks/NAME.json are measurements of one machine, and each is made by the script benchmarks/NAME.py of the source.

# Pieces that several declarations share.
pieces:
  - &papers-methods [fc, fv, fv-sp, absolute, relative, fused]
  - &three-small-zooms {profile: cpu, methods: *papers-methods, scales: [0.5, 0.7, 1.0], thresholds: even}
  - &three-zooms {profile: cpu, methods: [fv, fv-equal, absolute, relative], scales: [0.6, 1.5, 2.4]}
  - &seven-zooms [0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4]
  - &fc {method: fc}
  # The views of "More for less", whose zooms multiply an area of 224 x 224 pixels.
  - &fixed-areas {profile: cpu, scales: [1.0, 1.43, 2.0], fisher_view: {size: area}}
  - &box {method: fv}
  - &box-equal {method: fv-equal}
  - &box-apart {method: absolute, thresholds: [1.2, 1.7]}
  - &image {method: fv, scales: [1.0, 1.43], view: {region: image, size: area}}
  - &image-equal {<<: *image, weighting: scales}
  - &fc-image {method: fc, view: {region: image, size: square}}
  - &steps
    box-224: {method: fv, scales: [1.0]}
    box: *box
    box+fc: {method: fused, parts: [*box, *box, *fc]}
    box+fc+image: {method: fused, parts: [*box, *box, *fc, *image]}
    all: {method: fused, parts: [*box, *box, *fc, *image, *fc-image]}
  # One pass of a frozen DINOv2, and the use of it that does best within the training list.
  - &dinov2-base {profile: cpu, backbone: timm/vit_base_patch14_dinov2.lvd142m, keep: descriptors}
  - &both-alone {fc-area: {method: fc-area}, fv-area: {method: fv-area}}
  - &best-use
    method: chosen
    parts:
      - {method: fc-area}
      - {method: fv-area}
      - {method: one-pass}
      - {method: fused, parts: [{method: fc-area}, {method: fv-area}]}
      - {method: fc-area, svm_c: 10}
      - {method: fv-area, svm_c: 10}
      - {method: one-pass, svm_c: 10}
      - {method: fused, parts: [{method: fc-area, svm_c: 10}, {method: fv-area, svm_c: 10}]}
  - &cimpoi {vocabulary: {before_relu: true}, largest: 1024, calibrate: true}

results:
  stanford40:
    about: Table 1's rows at all 21 zooms with their sweeps, and two more vocabularies at every third zoom.
    data: stanford40
    role: main
    thinned: ["absolute-[0-9]*", "*-to-*", "*-thinned*", both, fc-tuned, fv-tuned, fv-equal-tuned, fv-chosen]
    kept: [absolute-5, fv-to-1.5, absolute-to-2.5, fv-equal-to-2.5]
    minutes: 300
    gigabytes: 30
    settings:
      profile: cpu
      scales: [0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5,
        1.6, 1.7, 1.8, 1.9, 2.0, 2.1, 2.2, 2.3, 2.4, 2.5]
      sweeps: [controls, partitions, zooms, readings, capped, regions]
      variants:
        fc: {method: fc}
        fv: {method: fv}
        fv-sp: {method: fv-sp}
        absolute: {method: absolute}
        relative: {method: relative}
        fused: {method: fused, parts: [{method: absolute}, {method: relative}, *fc]}
        fv-thinned: {method: fv, scales: *seven-zooms}
        fv-equal-thinned: {method: fv-equal, scales: *seven-zooms}
        absolute-thinned: &absolute-0 {method: absolute, scales: *seven-zooms}
        relative-thinned: &relative-0 {method: relative, scales: *seven-zooms}
        fused-thinned: {method: fused, parts: [*absolute-0, *relative-0, *fc]}
        fv-thinned-seed1: {method: fv, scales: *seven-zooms, vocabulary: {seed: 1}}
        fv-equal-thinned-seed1: {method: fv-equal, scales: *seven-zooms, vocabulary: {seed: 1}}
        absolute-thinned-seed1: &absolute-1 {method: absolute, scales: *seven-zooms, vocabulary: {seed: 1}}
        relative-thinned-seed1: &relative-1 {method: relative, scales: *seven-zooms, vocabulary: {seed: 1}}
        fused-thinned-seed1: {method: fused, parts: [*absolute-1, *relative-1, *fc]}
        fv-thinned-seed2: {method: fv, scales: *seven-zooms, vocabulary: {seed: 2}}
        fv-equal-thinned-seed2: {method: fv-equal, scales: *seven-zooms, vocabulary: {seed: 2}}
        absolute-thinned-seed2: &absolute-2 {method: absolute, scales: *seven-zooms, vocabulary: {seed: 2}}
        relative-thinned-seed2: &relative-2 {method: relative, scales: *seven-zooms, vocabulary: {seed: 2}}
        fused-thinned-seed2: {method: fused, parts: [*absolute-2, *relative-2, *fc]}

  stanford40-mop:
    about: Khan et al.'s MOP baseline.
    data: stanford40
    part_of: stanford40
    minutes: 150
    gigabytes: 2.3
    settings: {profile: cpu, methods: [fc, mop]}

  stanford40-sample:
    about: Ten classes at seven zooms, on which the controls were first tried.
    data: stanford40
    sample: stanford40
    role: main
    minutes: 21
    gigabytes: 1.0
    settings: {profile: cpu, sweeps: [controls, partitions, zooms]}

  stanford40-readings-conv5:
    about: Descriptors from before the ReLU, at seven zooms.
    data: stanford40
    role: reading
    minutes: 82
    gigabytes: 15
    settings: {profile: cpu, methods: *papers-methods, sweeps: [conv5]}

  stanford40-readings-growth:
    about: Fisher vectors of a wider box, at three small zooms.
    data: stanford40
    role: reading
    minutes: 23
    gigabytes: 9.5
    settings: {<<: *three-small-zooms, sweeps: [growth]}

  stanford40-seven-zooms:
    about: One pass of VGG-16 for the controls of length, a wider grid of C, the thresholds and Figure 4.
    data: stanford40
    thinned: ["*@*", "*-k4", "fv-k8", fv-short]
    minutes: 110
    gigabytes: 32
    settings:
      profile: cpu
      sweeps: [thresholds, conv5]
      variants:
        fc: {method: fc}
        fv: {method: fv}
        fv-sp: {method: fv-sp}
        fv-equal: {method: fv-equal}
        absolute: {method: absolute}
        relative: {method: relative}
        fused: {method: fused, parts: [{method: absolute}, {method: relative}, *fc]}
        # Do groups help by knowing the scale, or by being three times as long?
        relative-summed: {method: relative, normalise: summed}
        fv-k4: {method: fv, vocabulary: {components: 4}}
        relative-k4: {method: relative, vocabulary: {components: 4}}
        fv-k8: {method: fv, vocabulary: {components: 8}}
        relative-k8: {method: relative, vocabulary: {components: 8}}
        fv-k48: {method: fv, vocabulary: {components: 48}}
        relative-k48: {method: relative, vocabulary: {components: 48}}
        fv-equal-k48: {method: fv-equal, vocabulary: {components: 48}}
        fv-tuned:
          method: chosen
          parts: [{method: fv, svm_c: 1}, {method: fv, svm_c: 10}, {method: fv, svm_c: 100}]
        fv-equal-tuned:
          method: chosen
          parts: [{method: fv-equal, svm_c: 1}, {method: fv-equal, svm_c: 10}, {method: fv-equal, svm_c: 100}]
        absolute-tuned:
          method: chosen
          parts: [{method: absolute, svm_c: 1}, {method: absolute, svm_c: 10}, {method: absolute, svm_c: 100}]
        relative-tuned:
          method: chosen
          parts: [{method: relative, svm_c: 1}, {method: relative, svm_c: 10}, {method: relative, svm_c: 100}]
        # All of Cimpoi et al.'s conventions together.
        fc-cimpoi: &fc-cimpoi {method: fc, view: {size: square, growth: 1.1}, calibrate: true}
        fv-cimpoi: {<<: *cimpoi, method: fv}
        fv-equal-cimpoi: {<<: *cimpoi, method: fv-equal}
        fv-sp-cimpoi: {<<: *cimpoi, method: fv-sp}
        absolute-cimpoi: &absolute-cimpoi {<<: *cimpoi, method: absolute}
        relative-cimpoi: &relative-cimpoi {<<: *cimpoi, method: relative}
        fused-cimpoi: {method: fused, parts: [*absolute-cimpoi, *relative-cimpoi, *fc-cimpoi]}
        # The zooms at which the newer networks run.
        fv-three: {method: fv, scales: [0.6, 1.5, 2.4]}
        fv-equal-three: {method: fv-equal, scales: [0.6, 1.5, 2.4]}
        absolute-three: {method: absolute, scales: [0.6, 1.5, 2.4]}
        relative-three: {method: relative, scales: [0.6, 1.5, 2.4]}
        # A vocabulary whose statistics are short enough for a notebook.
        fv-short: &fv-short {method: fv, vocabulary: {components: 2, pca: 128}}

  stanford40-short:
    about: Those short statistics, for the first 60 persons of the training list in every second class.
    kind: statistics
    data: stanford40
    minutes: 12
    gigabytes: 0.3
    settings: {profile: cpu, persons: 60, variants: {fv-short: *fv-short}}

  stanford40-more-for-less:
    about: VGG-16 on views of a fixed area, a step at a time, and the sum that does best within the training list.
    data: stanford40
    minutes: 30
    gigabytes: 6.5
    settings:
      <<: *fixed-areas
      variants:
        <<: *steps
        best:
          method: chosen
          parts:
            - {method: fused, parts: [*box, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *box, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *box, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *box, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box, *box, *box, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *box-equal, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *box-equal, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *box-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-equal, *box-equal, *box-equal, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *box-apart, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *box-apart, *image, *image, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *image-equal, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *box-apart, *image-equal, *fc, *fc-image]}
            - {method: fused, parts: [*box-apart, *box-apart, *box-apart, *image-equal, *image-equal, *fc, *fc-image]}

  stanford40-few-views:
    about: The same views with their vectors joined, and C chosen within the training list.
    data: stanford40
    minutes: 28
    gigabytes: 9.0
    settings:
      profile: cpu
      variants:
        few-views: {method: few-views}
        few-views-tuned:
          method: chosen
          parts: [{method: few-views}, {method: few-views, svm_c: 10}, {method: few-views, svm_c: 100}]

  stanford40-costs:
    about: The mean crop, and each network's multiplications.
    kind: costs
    data: stanford40
    minutes: 1
    gigabytes: 0

  stanford40-modern:
    about: One pass of DINOv2-base.
    data: stanford40
    minutes: 9
    gigabytes: 3.6
    settings: {<<: *dinov2-base, variants: {<<: *both-alone, best: *best-use}}

  stanford40-dinov2-large:
    about: One pass of DINOv2-large.
    data: stanford40
    precision: int16
    minutes: 28
    gigabytes: 4.8
    settings:
      <<: *dinov2-base
      backbone: timm/vit_large_patch14_dinov2.lvd142m
      variants: {<<: *both-alone, best: *best-use}

  stanford40-modern-codings:
    about: The paper's methods with DINOv2-base, at three small zooms.
    data: stanford40
    role: network
    thinned: ["*"]
    minutes: 41
    gigabytes: 11
    settings: {<<: *dinov2-base, methods: *papers-methods, scales: [0.4, 0.6, 0.9], thresholds: even, sweeps: [controls]}

  stanford40-resnet50:
    about: The codings with ResNet-50, at a small, a medium and a large zoom.
    data: stanford40
    role: network
    minutes: 56
    gigabytes: 18
    settings: {<<: *three-zooms, backbone: resnet50}

  stanford40-dinov2-small:
    about: The same with DINOv2-small.
    data: stanford40
    role: network
    precision: int16
    minutes: 100
    gigabytes: 3.5
    settings: {<<: *three-zooms, backbone: dinov2-small}

  willow:
    about: Table 1's rows at all 21 zooms, with the sweeps behind Figures 3 to 5.
    data: willow
    sample: willow
    role: main
    minutes: 44
    gigabytes: 21
    settings: {profile: paper, backbone: vgg16, sweeps: [controls, partitions, thresholds, zooms, thinned, vocabularies]}

  willow-readings:
    about: The other readings, at seven zooms.
    data: willow
    sample: willow
    role: reading
    minutes: 10
    gigabytes: 2.1
    settings: {profile: cpu, methods: *papers-methods, sweeps: [readings, conv5, capped, regions]}

  willow-readings-growth:
    about: Fisher vectors of a wider box, at three small zooms.
    data: willow
    sample: willow
    role: reading
    minutes: 3
    gigabytes: 1.2
    settings: {<<: *three-small-zooms, sweeps: [growth]}

  willow-more-for-less:
    about: The steps of "More for less", with the sum that Stanford-40's training list chose.
    data: willow
    sample: willow
    minutes: 4
    gigabytes: 0.8
    settings:
      <<: *fixed-areas
      variants: {<<: *steps, best: {method: fused, parts: [*box, *box, *image, *image, *fc, *fc-image]}}

  willow-modern:
    about: One pass of DINOv2-base, with the use that Stanford-40's training list chose.
    data: willow
    sample: willow
    minutes: 1
    gigabytes: 0.4
    settings: {<<: *dinov2-base, variants: {<<: *both-alone, best: {method: one-pass}}}

  willow-dinov2-small:
    about: The codings and their controls with DINOv2-small, at seven zooms.
    data: willow
    sample: willow
    role: network
    minutes: 19
    gigabytes: 0.7
    settings: {profile: cpu, backbone: dinov2-small, methods: [fc, fv, absolute, relative, fused], sweeps: [controls]}

  willow-resnet50:
    about: The codings and their controls with ResNet-50, at seven zooms.
    data: willow
    sample: willow
    role: network
    minutes: 9
    gigabytes: 3.3
    settings: {profile: cpu, backbone: resnet50, methods: [fc, fv, absolute, relative, fused], sweeps: [controls]}

  voc2012-boxes:
    about: The sizes of the boxes, from the annotations alone.
    kind: boxes
    data: voc2012
    minutes: 1
    gigabytes: 0

  mit67-sample:
    about: Table 8's rows on five classes.
    data: mit67
    sample: mit67
    role: main
    minutes: 19
    gigabytes: 0.7
    settings: {profile: paper}

  sun397-sample:
    about: Li and Zhou's methods on 22 classes.
    data: sun397
    sample: sun397
    role: main
    minutes: 38
    gigabytes: 2.6
    settings: {profile: cpu}

  sun397-sample-invariance:
    about: How far MOP's levels move under shift, rotation and zoom.
    kind: invariance
    data: sun397
    sample: sun397
    minutes: 4
    gigabytes: 0.8
    settings: {profile: cpu, methods: [mop-spp]}

  zf5-sun397-sample:
    about: The log of ZF-5's training from random weights.
    kind: pretraining
    data: sun397
    sample: sun397
    minutes: 16
    gigabytes: 0.8
    settings: {epochs: 10, bins: [6, 3, 2, 1]}

  scenes15:
    about: Table 8's rows at seven zooms, with the controls.
    data: scenes15
    role: main
    minutes: 25
    gigabytes: 3.6
    settings: {profile: cpu, sweeps: [controls]}

  scenes15-few-shot:
    about: Those rows and equal weights, with few training images.
    kind: curve
    data: scenes15
    minutes: 29
    gigabytes: 3.2
    settings: {profile: cpu, methods: [fc, fv, fv-equal, absolute, fused], keep: descriptors}

  scenes15-mop-spp:
    about: MOP and each of its levels, from one shared pass.
    data: scenes15
    role: main
    minutes: 7
    gigabytes: 1.4
    settings: {profile: cpu, methods: [mop-spp]}

  scenes15-mop-patches:
    about: The same, from a pass for each patch.
    data: scenes15
    part_of: scenes15-mop-spp
    minutes: 49
    gigabytes: 0.7
    settings: {profile: cpu, methods: [mop-patches]}

  scenes15-mop-levels:
    about: The same, from one shared pass for each level.
    data: scenes15
    minutes: 26
    gigabytes: 0.7
    settings: {profile: cpu, methods: [mop-spp-levels]}

  scenes15-pyramids:
    about: Each level of bins, and the pyramid, with no head.
    kind: pyramids
    data: scenes15
    minutes: 8
    gigabytes: 1.4
    settings: {profile: cpu}

  scenes15-few-shot-mop-spp:
    about: MOP from one shared pass, with few training images.
    kind: curve
    data: scenes15
    minutes: 9
    gigabytes: 1.2
    settings: {profile: cpu, methods: [mop-spp]}

  scenes15-few-shot-mop-patches:
    about: The same, from a pass for each patch.
    kind: curve
    data: scenes15
    minutes: 46
    gigabytes: 0.6
    settings: {profile: cpu, methods: [mop-patches]}

  sun397-sample-pyramids:
    about: Each level of bins, and the pyramid, with no head.
    kind: pyramids
    data: sun397
    sample: sun397
    minutes: 3
    gigabytes: 0.6
    settings: {profile: cpu}

  sun397-sample-few-shot-mop-spp:
    about: MOP from one shared pass, with few training images.
    kind: curve
    data: sun397
    sample: sun397
    minutes: 4
    gigabytes: 0.6
    settings: {profile: cpu, methods: [mop-spp]}

  sun397-sample-few-shot-mop-patches:
    about: The same, from a pass for each patch.
    kind: curve
    data: sun397
    sample: sun397
    minutes: 21
    gigabytes: 0.3
    settings: {profile: cpu, methods: [mop-patches]}
