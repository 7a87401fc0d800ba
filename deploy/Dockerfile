# From the repository's root:
#   docker build -f deploy/Dockerfile -t gm-worker:0.2.0 .
#   docker build -f deploy/Dockerfile -t gm-worker:0.2.0-cuda --target cuda .
FROM python:3.13-slim AS base
# numba keys its cache by CPU, so kernels compiled ahead must name one. This is any x86 with AVX2.
# On Arm, build with --build-arg CPU=generic.
ARG CPU=x86-64-v3
ENV PATH=/opt/gm-worker/venv/bin:$PATH GM_WORKER_CACHE=/opt/gm-worker/cache \
    NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES="" GM_WORKER_METRICS=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["gm-worker"]
CMD ["consume"]

FROM base AS cuda
# torch's wheel brings CUDA's libraries. Triton compiles a small launcher at run time, with gcc.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source cd /source && sh deploy/install.sh /opt/gm-worker ".[teacher,schema-registry,msk]"
# GKE mounts the driver in /usr/local/nvidia, and leaves the library path to the image.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Triton loads its launcher from its cache, which a tmpfs mounted noexec, as Docker's is, would forbid.
ENV TRITON_CACHE_DIR=/var/cache/triton
RUN install -d -o 10001 -g 10001 $TRITON_CACHE_DIR
VOLUME /var/cache/triton
USER 10001:10001

FROM base AS cpu
RUN --mount=target=/source cd /source && sh deploy/install.sh /opt/gm-worker ".[second-opinion,schema-registry,msk]"
USER 10001:10001
