# DisenCDR as published (Cao et al., SIGIR 2022), with our additions switched off.
# docs/models.md has the differences.
embedding_size: 128
n_layers: 2
dropout: 0.3
leaky_slope: 0.1
loss_type: BCE
train_neg_sample_args: {distribution: uniform, sample_num: 1}
beta: 0.9
prior_weight: 1.0
source_weight: 1.0
target_weight: 1.0
learner: adam
learning_rate: 0.001
layer_learning_rate: 0.001
weight_decay: 0.0
train_batch_size: 1024
epochs: 50
stopping_step: 50

initial_std: 0.693  # softplus(0)
self_dropout: 0
hidden_edges: 0
popularity_weight: 0
weight_average: 0
kl_degree: ~
