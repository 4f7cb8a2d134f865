"""Publishing the app as a Hugging Face Space."""
