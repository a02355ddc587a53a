"""What is encoded by hand, against pynetdicom's own encoders."""

from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.uid import UID, AllTransferSyntaxes
from pynetdicom.dimse_messages import C_STORE_RSP
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta

from dicomnode.network.storing import file_start, response

uids = st.lists(st.integers(0, 9999).map(str), min_size=2, max_size=12).map(".".join).map(UID)
seeded = settings(derandomize=True, deadline=None, max_examples=40)


def as_sent(uid):
    return uid.encode() + b"\0" * (len(uid) % 2)


@seeded
@given(uids, uids, st.sampled_from(AllTransferSyntaxes))
def test_a_file_starts_as_pynetdicoms_would(sop_class, instance, syntax):
    meta = create_file_meta(sop_class_uid=sop_class, sop_instance_uid=instance, transfer_syntax=syntax)
    assert file_start(as_sent(sop_class), as_sent(instance), syntax) == bytes(128) + b"DICM" + encode_file_meta(meta)


@seeded
@given(uids, uids, st.integers(0, 0xFFFF), st.sampled_from([0, 0xA700, 0xC000]), st.text("abc.", max_size=80))
def test_a_response_is_pynetdicoms(sop_class, instance, message_id, status, comment):
    primitive, message = C_STORE(), C_STORE_RSP()
    primitive.AffectedSOPClassUID, primitive.AffectedSOPInstanceUID = sop_class, instance
    primitive.MessageIDBeingRespondedTo, primitive.Status, primitive.ErrorComment = (
        message_id,
        status,
        comment[:64] or None,
    )
    message.primitive_to_message(primitive)
    ours = response(as_sent(sop_class), as_sent(instance), message_id.to_bytes(2, "little"), status, comment)
    assert ours == encode(message.command_set, True, True)
