tanist_pytests(Live relay followers)
