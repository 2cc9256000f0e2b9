"""From labelled data to a bundle. `bundles` is the way in, and the networks are in the models."""
