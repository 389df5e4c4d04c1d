"""One loop for every gradient-trained model: sampling, losses and early stopping."""
