"""What people give the app: photos, names, collections of labelled photos, Wikipedia and example packs."""
