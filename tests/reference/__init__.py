"""The papers' equations in the plainest NumPy, as oracles for the kernels."""
