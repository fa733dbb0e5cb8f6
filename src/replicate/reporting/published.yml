# Figures as the papers print them. Nothing here is ours.

# Khan et al. (2018), Table 1: mAP with VGG-19 at 21 scales.
stanford40:
  measure: map
  scores: {fc: 70.3, mop: 74.2, fv: 74.6, fv-sp: 76.9, absolute: 77.5, relative: 77.8, fused: 80.0}

# Li and Zhou (2015), Table 1: accuracy on 397 classes. Their mop-patches row is Gong et al.'s published figure.
sun397:
  measure: accuracy
  scores: {mop-patches: 51.98, mop-spp: 49.78, mop-spp-multi: 52.23}
  others: {Xiao et al. (2010): 38, Fisher vectors (Sánchez et al. 2013): 47.2}
  # "Complexity and Running Time": seconds an image on one GPU.
  seconds: {mop-patches: 4.96, mop-spp: 0.24}
