"""The public functions, which `radiomics_outcome` exports."""
