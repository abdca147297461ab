"""The default model: a ranker over evidence about the pair, joined with a GraphSAGE encoder."""
