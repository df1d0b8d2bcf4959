clpulse_add_part(check STATIC checks.cpp findings.cpp flushes.cpp hangs.cpp watchdog.cpp)
target_link_libraries(clpulse_check PUBLIC clpulse_core)
