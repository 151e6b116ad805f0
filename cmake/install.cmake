# As a script of the wheel, the program lands on the PATH as it is, and starts no Python.
if(SKBUILD)
    set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
    set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()
include(GNUInstallDirs)
install(TARGETS cuwhy)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/schema DESTINATION ${CMAKE_INSTALL_DATADIR}/cuwhy)

add_custom_target(manuals ALL)
function(install_generated kind name folder)
    set(file ${PROJECT_BINARY_DIR}/manuals/${name})
    add_custom_command(OUTPUT ${file} COMMAND cuwhy generate ${kind} --output ${file} DEPENDS cuwhy)
    target_sources(manuals PRIVATE ${file})
    install(FILES ${file} DESTINATION ${folder})
endfunction()

# The program writes these itself, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    install_generated(man cuwhy.1 ${CMAKE_INSTALL_MANDIR}/man1)
    install_generated(bash cuwhy ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    install_generated(zsh _cuwhy ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()
