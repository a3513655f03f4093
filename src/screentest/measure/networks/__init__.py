"""These modules import torch, so each is imported only when its model is first needed."""
