"""Finding taught things within a photo. docs/finding.md explains how."""
