tanist_pytests(Resizing members local_cluster survivor)
# They are long, and without a COST they would start last, and leave a core idle at the end.
set_tests_properties(Resizing.members Resizing.survivor PROPERTIES COST 45)
