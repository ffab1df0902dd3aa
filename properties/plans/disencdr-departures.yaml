# DisenCDR's defaults, with one group of the paper's choices put back at a time.
title: DisenCDR between its defaults and its paper
datasets: [sport-phone-overlap]
columns: [Hit@10]
percent: true
reference: DisenCDR
models:
  - DisenCDR
  - label: BCE against one uniform negative, no popularity term
    model: DisenCDR
    settings: {loss_type: BCE, popularity_weight: 0, train_neg_sample_args: {distribution: uniform, alpha: 1.0}}
  - {label: Every edge and the own embedding in view, model: DisenCDR, settings: {hidden_edges: 0, self_dropout: 0}}
  - {label: Slope 0.1, model: DisenCDR, settings: {leaky_slope: 0.1}}
  - {label: No averaged weights, model: DisenCDR, settings: {weight_average: 0}}
