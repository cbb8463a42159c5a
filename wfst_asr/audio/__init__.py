"""Reading recordings, resampling them and cutting them at pauses."""
