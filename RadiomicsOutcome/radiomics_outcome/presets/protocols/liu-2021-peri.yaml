description: Liu 2021; the same 119 features of the tight box minus the tumour
extends: liu-2021
outline: sliceBoxLessRegion
tag: peri
