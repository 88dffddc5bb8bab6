add_subdirectory(kernels)
add_subdirectory(onnx)

file(GLOB sources CONFIGURE_DEPENDS
  formats/*.c formats/onnx/*.c formats/tflite/*.c graph/*.c layers/*.c model/*.c network/*.c
  ops/*.c passes/*.c plan/*.c runtime/*.c)
add_library(nnt_engine STATIC ${sources})
target_link_libraries(nnt_engine PUBLIC nnt_base nnt_kernels nnt_onnx PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(nnt_engine PUBLIC include)
if(NOT NNT_ENGINE_ONLY)
  add_subdirectory(formats/safetensors)
endif()

install(DIRECTORY include/nnt TYPE INCLUDE)
