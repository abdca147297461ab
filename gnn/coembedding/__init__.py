"""Two linked maps of a bipartite graph, and its communities.

After Gaëlle Candel and David Naccache, "Co-Embedding: Discovering Communities on Bipartite Graphs through
Projection" (arXiv 2109.07135). `links` is always the binary matrix of rows (doctors) x columns (questions).
"""
