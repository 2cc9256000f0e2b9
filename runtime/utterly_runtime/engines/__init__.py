"""The interface of every engine, and the engines that need no torch."""
