# Trains Linux builds, or the Editor on the host, with mlrl-learn. See docs/unity.md.
FROM debian:bookworm-slim

# A virtual display and software OpenGL for camera sensors, and the libraries that a Unity player loads.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates python3 python3-venv tini xvfb \
        libgl1 libgl1-mesa-dri libglu1-mesa libxcursor1 libxi6 libxinerama1 libxrandr2 libxss1 libxxf86vm1 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /tmp/.X11-unix

ENV PATH=/opt/mlrl/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
# Torch has a layer of its own, since it is large. Its CPU-only index makes the image far smaller.
ARG TORCH_INDEX_URL=
RUN python3 -m venv /opt/mlrl && pip install ${TORCH_INDEX_URL:+--index-url $TORCH_INDEX_URL} torch
COPY . /opt/source
RUN pip install /opt/source

# The home folder is open to any user, so that --user can match the owner of a mounted folder.
RUN useradd --uid 1000 mlrl && install -d -m 1777 /home/mlrl /unity-volume
ENV HOME=/home/mlrl USER=mlrl
USER 1000
VOLUME /unity-volume
WORKDIR /unity-volume
EXPOSE 5004

# Xvfb prints its display's number once it is ready. `exec` lets `docker stop` reach mlrl, which saves.
ENTRYPOINT ["tini", "--", "sh", "-c", \
    "export DISPLAY=:$(setsid -f Xvfb -displayfd 1 -screen 0 1280x720x24 -nolisten tcp | head -n 1); exec \"$@\"", \
    "sh", "mlrl-learn"]
