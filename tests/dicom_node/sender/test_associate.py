from pathlib import Path

import tomlkit
from pynetdicom.sop_class import Verification

from dicom_node.config.load import parse_config
from dicom_node.demo.pacs import StandInPacs
from dicom_node.sender.associate import associate
from tests.peers import LOOPBACK, eventually, free_port


def test_a_quick_answer_reaches_its_caller_though_the_reactor_looks_first():
    with StandInPacs(free_port()) as pacs:
        peer = {"ae_title": "PACS", "host": LOOPBACK, "port": pacs.port}
        config = parse_config(tomlkit.dumps({"node": {}, "peers": {"pacs": peer}}), Path("n.toml"))
        with associate(config, config.peers["pacs"], [Verification]) as association:
            dimse, send = association.dimse, association.dimse.send_msg

            def send_and_let_the_reactor_look(*request):
                send(*request)
                eventually(dimse.msg_queue.qsize)
                assert dimse.get_msg(block=False) == (None, None)

            dimse.send_msg = send_and_let_the_reactor_look
            assert association.send_c_echo().Status == 0
