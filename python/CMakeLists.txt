# Only a wheel installs it: see scripts/wheel/hook.py.
add_executable(launcher launcher.c)
target_link_libraries(launcher PRIVATE vrs_public)
