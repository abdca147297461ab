"""What trains a graph network: its convolution, sampling, losses and processes."""
