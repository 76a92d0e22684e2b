tanist_layer(client_core
  SOURCES src/core/core.cpp src/core/finder.cpp src/core/inbox.cpp src/core/outbox.cpp
  USES tanist_wire)
