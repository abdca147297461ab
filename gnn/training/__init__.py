"""What trains a graph model: sparse kernels, sampling, losses and the loop."""
