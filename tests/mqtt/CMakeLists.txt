tanist_pytests(Mqtt)
