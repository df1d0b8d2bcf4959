clpulse_add_part(os STATIC call_stack.cpp child.cpp job.cpp layer_entry.cpp line_socket.cpp
  message.cpp process.cpp process_view.cpp report_file.cpp shared_memory.cpp thread.cpp variables.cpp
  wakeup.cpp)
target_link_libraries(clpulse_os PUBLIC clpulse_common ${CMAKE_DL_LIBS})
