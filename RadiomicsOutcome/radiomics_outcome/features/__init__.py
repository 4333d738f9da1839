"""Protocols, and the engines that compute the features of a case."""
