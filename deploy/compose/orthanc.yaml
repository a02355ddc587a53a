# Adds Orthanc, which routes cardiac CT to the node, keeps the results, and serves OHIF at http://localhost:8042/ohif/.

services:
  orthanc:
    image: orthancteam/orthanc:26.8.1
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?set it in .env} # of the user "orthanc"
      DICOM_WEB_PLUGIN_ENABLED: "true"
      OHIF_PLUGIN_ENABLED: "true"
    volumes:
      - ./orthanc.json:/etc/orthanc/orthanc.json:ro
      - ../orthanc-route.lua:/etc/orthanc/orthanc-route.lua:ro
      - orthanc:/var/lib/orthanc/db
    ports:
      - "${DICOM_ADDRESS:-127.0.0.1}:4242:4242"
      - "127.0.0.1:8042:8042"
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  orthanc:
