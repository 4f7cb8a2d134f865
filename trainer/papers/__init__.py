"""The methods that train an image encoder, LRT and SV-T, and the one loop that trains them."""
