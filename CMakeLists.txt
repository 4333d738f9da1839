cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(RadiomicsOutcome)

# Tools/set_repository_url.py sets the three URLs, which the Extensions Index needs as literals.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "The RadiomicsOutcome maintainers")
set(EXTENSION_DESCRIPTION "Outline a tumour or draw a box, and see its radiomic features, a risk score and Kaplan-Meier curves beside the images. For research use only.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(RadiomicsOutcome)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
