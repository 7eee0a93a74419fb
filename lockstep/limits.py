"""The limits on input that several modules share.

docs/reference/limits.md lists these and the rest.
"""

MIB = 2**20

TEXT_FILE_BYTES = 1 * MIB
YAML_DEPTH = 32
YAML_NODES = 100_000
YAML_TEXT_BYTES = 16 * MIB
REPOSITORIES = 1_000
PATCH_BYTES = 16 * MIB
LOG_BYTES = 16 * MIB
JOB_BYTES = 32 * MIB
RESULT_BYTES = 8 * MIB
NETWORK_SECONDS = 900
BODY_CHARACTERS = 65_536  # of a comment or a pull request on GitHub
SANDBOX_PROCESSES = 256
SANDBOX_MEMORY_BYTES = 16_384 * MIB
SANDBOX_DISK_BYTES = 16_384 * MIB
