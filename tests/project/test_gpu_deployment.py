import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.skipif(not shutil.which("kustomize"), reason="NOT TESTED: kustomize is not installed")
def test_the_gpu_overlay_follows_the_image_that_the_base_names(tmp_path):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")
    base = folder / "base" / "kustomization.yaml"
    image = {"name": "gm-worker", "newName": "my-own.example:5000/tagger", "newTag": "7-rc1"}
    base.write_text(yaml.safe_dump(yaml.safe_load(base.read_text()) | {"images": [image]}))
    built = subprocess.run(["kustomize", "build", folder / "gpu"], capture_output=True, text=True, check=True)
    assert re.findall("image: (.*)", built.stdout) == ["my-own.example:5000/tagger:7-rc1-cuda"]


def test_tritons_cache_is_a_volume_in_both_the_image_and_the_pod():
    image = (DEPLOY / "Dockerfile").read_text()
    (cache,) = re.findall(r"TRITON_CACHE_DIR=(\S+)", image)
    overlay = yaml.safe_load((DEPLOY / "kubernetes" / "gpu" / "kustomization.yaml").read_text())
    (container,) = yaml.safe_load(overlay["patches"][0]["patch"])["spec"]["template"]["spec"]["containers"]
    assert re.findall(r"VOLUME (\S+)", image) == [cache]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == [cache]
