"""The `container` backend on rootless Docker, which tests/kernels/docker.sh starts in a guest."""
import os

import test_backends_container as podman
from harness import WritTest


class RootlessDockerTest(podman.ContainerConformance, WritTest):
    BACKEND = "container"
    COMMANDS_A_RUN = 5

    def setUp(self):
        super().setUp()
        self.env.update(
            WRIT_CONTAINER_ENGINE="docker",
            WRIT_CONTAINER_IMAGE=os.environ["WRIT_TEST_DOCKER_IMAGE"],
            DOCKER_HOST=os.environ["WRIT_TEST_DOCKER_HOST"],
        )

    # As under gVisor, there is no file guard.
    test_06_new_denied_name = podman.GvisorTest.test_06_new_denied_name
    test_06_saved_anew = podman.GvisorTest.test_06_saved_anew
    test_07_denied_link = podman.GvisorTest.test_07_denied_link

    def test_01_everyday(self):
        self.everyday({"who and where": ("id -u", "0\n")})

    def test_22_device(self):
        self.skipTest("the engine does not see the /dev that this test makes for itself")

    test_limits_go_to_the_engine = podman.RuncTest.test_limits_go_to_the_engine
