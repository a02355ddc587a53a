# The node, with SQLite. orthanc.yaml and workers.yaml add to it: see example.env.

services:
  node:
    extends:
      file: common.yaml
      service: ${DEVICE:-cpu}
    ports:
      - "${DICOM_ADDRESS:-127.0.0.1}:11112:11112"
      - "127.0.0.1:9112:9112"

volumes:
  data:
  cache:
