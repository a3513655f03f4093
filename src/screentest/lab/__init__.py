"""What concerns many experiments: branches, shared results, the register, the pipelines and the resource."""
