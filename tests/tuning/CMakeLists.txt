# The files of tuning and packs, and how a winner is found and used.
tilework_test(tuning_tests SOURCES formats_test.cpp trials_test.cpp winners_test.cpp LIBRARIES tilework_internal)
