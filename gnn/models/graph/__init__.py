"""The study's graph models: two GraphSAGE variants and R-GCN."""
