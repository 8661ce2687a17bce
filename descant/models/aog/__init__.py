"""MusicAOG (Qian et al.): an energy model over parse graphs, its learning and its samplers.

The paper names neither its features nor its proposals in full, so these are our own reading.
"""
