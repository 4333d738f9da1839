"""The Patient tab's commands: coroutines that a click passes to `Session.queue_command`."""

from pathlib import Path

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.replies import ImportedPatientReply
from radiomics_outcome.ipc.requests import (
    AttentionRequest,
    CompileKernelsRequest,
    ConvertToSuvRequest,
    ExportFeaturesRequest,
    ExportReportRequest,
    ImportDirectoryRequest,
    LoadModelRequest,
    LoadProtocolRequest,
    ProtocolDocumentRequest,
    SamplePatientRequest,
    SaveProtocolRequest,
    SuvOverrides,
)

from ..scene.dicom_pet import add_suv_volume, list_pet_files
from ..scene.imported_patient import PatientNodes, add_patient_nodes
from ..scene.sample import add_chest_volume, add_sample_nodes
from .assessment import (
    build_extract_request,
    build_predict_request,
    describe_missing_input,
    get_active_protocols,
)
from .coroutines import WorkerCoroutine, send_request
from .model_list import select_model
from .panel_state import PROTOCOL_VERSION
from .session import Session

SAMPLE_MODEL = "simulated-head-neck"
CHEST_MODEL = "lung-ct-survival"
_NO_SUV_OVERRIDES = SuvOverrides()


def load_sample(session: Session) -> WorkerCoroutine[None]:
    """Add the simulated patient to the scene, and select it with `SAMPLE_MODEL`."""
    sample = yield from send_request(SamplePatientRequest())
    patient = session.patient
    patient.clear_patient()
    volumes, segmentation, segment_ids = add_sample_nodes(patient.scene, sample)
    for role, volume in volumes.items():
        patient.assign_image(role, volume)
    for region, segment_id in segment_ids.items():
        patient.assign_region(region, segmentation, [segment_id])
    with patient.edit_state() as state:
        state.compared = []
        select_model(state, SAMPLE_MODEL)


def load_chest_sample(session: Session) -> WorkerCoroutine[None]:
    """Add the simulated chest CT to the scene, without a contour, and select it with `CHEST_MODEL`."""
    sample = yield from send_request(SamplePatientRequest(is_chest=True))
    patient = session.patient
    patient.clear_patient()
    patient.assign_image("CT", add_chest_volume(patient.scene, sample))
    with patient.edit_state() as state:
        state.compared = []
        select_model(state, CHEST_MODEL)


def open_directory(
    session: Session, directory: str, suv_overrides: SuvOverrides = _NO_SUV_OVERRIDES
) -> WorkerCoroutine[None]:
    """Load the patient in `directory`, with `suv_overrides` in place of the PET header's values."""
    structure_names = session.patient.state.structure_names
    request = ImportDirectoryRequest(directory, structure_names, suv_overrides)
    reply = yield from send_request(request)
    show_imported_patient(session, reply)


def show_imported_patient(
    session: Session, reply: ImportedPatientReply, title: str = ""
) -> PatientNodes:
    """Make `reply` the current patient, and return its new nodes, whose names start with `title`."""
    session.patient.clear_patient()
    nodes = add_patient_nodes(session.patient.scene, reply, title)
    session.patient.assign_imported_nodes(nodes, reply["no_nodes"])
    session.error_message = " ".join(reply["warnings"])
    return nodes


def convert_to_suv(
    session: Session, suv_overrides: SuvOverrides = _NO_SUV_OVERRIDES
) -> WorkerCoroutine[None]:
    """Replace the PET by its SUV volume, unless another PET is selected in the meantime."""
    pet = session.patient.get_node("PET")
    scan = yield from send_request(ConvertToSuvRequest(list_pet_files(pet), suv_overrides))
    if session.patient.get_node("PET") is pet:
        session.patient.assign_suv_volume(add_suv_volume(pet, scan))


def open_model(session: Session, path: str) -> WorkerCoroutine[None]:
    """Load and select the model file at `path`."""
    session.models[path] = yield from send_request(LoadModelRequest(path))
    with session.patient.edit_state() as state:
        select_model(state, path)
    session.recompute_results()


def open_protocol(session: Session, path: str) -> WorkerCoroutine[None]:
    """Validate and select the protocol file at `path`, discarding any edited protocol."""
    yield from send_request(LoadProtocolRequest([path]))
    with session.patient.edit_state() as state:
        state.protocol = path
        state.edited_protocol = {}
        state.protocol_version = PROTOCOL_VERSION
    session.recompute_results()


def edit_protocol(session: Session) -> WorkerCoroutine[None]:
    """Copy the active protocol into the protocol editor."""
    protocols = get_active_protocols(session.patient.state, session.patient.images or ["CT"])
    document = yield from send_request(ProtocolDocumentRequest(protocols))
    with session.patient.edit_state() as state:
        state.edited_protocol = document


def save_protocol(session: Session, path: str) -> WorkerCoroutine[None]:
    """Write the edited protocol to `path`."""
    yield from send_request(SaveProtocolRequest([session.patient.state.edited_protocol], path))
    session.confirmation = f"Saved {Path(path).name}."


def export_results(session: Session, path: str, as_report: bool) -> WorkerCoroutine[None]:
    """Write the HTML report or the feature table to `path`, recomputed so that it is never stale."""
    case = session.patient.serialise_case(session.worker, verify=True)
    state = session.patient.state
    selected_model = session.models.get(state.model)
    if missing_input := describe_missing_input(case, selected_model if as_report else None):
        raise InputError(missing_input)
    yield from session.verify_digests()
    if as_report:
        model = yield from send_request(LoadModelRequest(state.model))
        prediction = build_predict_request(case, state, state.model, model)
        yield from send_request(ExportReportRequest(prediction, path))
    else:
        extraction = build_extract_request(case, state, selected_model)
        yield from send_request(ExportFeaturesRequest(extraction, path))
    session.confirmation = f"Saved {Path(path).name}."


def compute_attention_map(session: Session) -> WorkerCoroutine[None]:
    """Show the selected model's attention map, unless the inputs change while it is computed."""
    patient, results = session.patient, session.results
    model_name, input_version = patient.state.model, patient.get_input_version()
    yield from session.verify_digests()
    case = patient.serialise_case(session.worker, verify=True)
    attention = yield from send_request(AttentionRequest(case, model_name))
    current_inputs = session.results, patient.get_input_version(), patient.state.model
    if current_inputs != (results, input_version, model_name):
        raise InputError("The patient changed while the map was computed; request it again.")
    results.feature_map = attention["map"]
    session.confirmation = attention["text"]


def compile_kernels(session: Session, wait: bool) -> WorkerCoroutine[None]:
    """Start compiling the kernels, which is immediate once they are cached.

    Args:
        session: The panel's session.
        wait: Wait for the common kernels, as after an installation, so that no later click does.
    """
    if wait:
        session.confirmation = "Compiling the engine, once."
    yield from send_request(CompileKernelsRequest(wait))
    if wait:
        session.confirmation = ""
