# From the root of a checkout:
#
#   docker build --file deploy/Dockerfile --tag ccta-node .
#   docker build --file deploy/Dockerfile --tag ccta-node:cuda --target cuda .

# The full image has the compiler for pyjpegls, which highdicom requires.
FROM python:3.14-bookworm AS cpu-packages
COPY . /src
RUN python3 -m venv /opt/ccta-node && /opt/ccta-node/bin/pip install --no-cache-dir /src

# CUDA and cuDNN come as wheels, and the NVIDIA Container Toolkit adds the host's driver.
FROM cpu-packages AS cuda-packages
RUN /opt/ccta-node/bin/pip install --no-cache-dir "/src[cuda]"

FROM python:3.14-slim-bookworm AS runtime
RUN groupadd --gid 10001 ccta-node \
    && useradd --uid 10001 --gid 10001 --home-dir /var/cache/ccta-node --shell /usr/sbin/nologin ccta-node \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/ccta-node /var/cache/ccta-node
ENV PATH=/opt/ccta-node/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/ccta-node/numba \
    MPLCONFIGDIR=/var/cache/ccta-node/matplotlib \
    CCTA_NODE_CONFIG=/etc/ccta-node.toml \
    CCTA_NODE_DATA_DIR=/var/lib/ccta-node \
    CCTA_NODE_MONITORING__PORT=9112
USER 10001:10001
WORKDIR /var/cache/ccta-node
VOLUME ["/var/lib/ccta-node", "/var/cache/ccta-node"]
EXPOSE 11112 9112
HEALTHCHECK --interval=30s --timeout=10s --start-period=120s CMD ["python3", "-c", \
    "import os, urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:%s/health' % os.environ['CCTA_NODE_MONITORING__PORT'])"]
ENTRYPOINT ["ccta-node"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=cuda-packages /opt/ccta-node /opt/ccta-node
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    CCTA_NODE_DEVICE=cuda

# Last, so that it is the default.
FROM runtime AS cpu
COPY --from=cpu-packages /opt/ccta-node /opt/ccta-node
