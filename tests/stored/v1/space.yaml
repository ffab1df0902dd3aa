regularization: {low: 0.1, high: 30.0, log: true}
