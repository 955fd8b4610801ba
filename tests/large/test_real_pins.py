"""The dask example, beside the package that RAPIDS publishes for the same job."""

from support import requires

# Prints the versions, and asks a worker which package has patched its dask.
DASK_CLUSTER = """
    import dask, distributed

    def ask():
        import dask.utils
        return dask.utils.patched_by()

    if __name__ == '__main__':
        with distributed.LocalCluster(
            n_workers=1,
            host='127.0.0.1',
            dashboard_address=None,
            scheduler_kwargs={'dashboard_address': '127.0.0.1:0'},
        ) as cluster:
            print(dask.__version__, distributed.__version__, *distributed.Client(cluster).run(ask).values())
"""


def test_the_dask_example_pins_what_rapids_pins_and_patches_the_workers(project):
    project.copy_example("dask-pin")
    project.write("l4trelease.toml", project.read("l4trelease.toml").replace(', pin = "2025.9.1"', ""))
    project.write("cluster.py", DASK_CLUSTER)
    project.sh("pip download -q --no-deps rapids-dask-dependency==25.10.0")

    project.run("pin", "dask==2025.9.1", "distributed==2025.9.1")
    result = project.json("cut", "--no-test")

    rapids_requires = [line for line in requires(project.file("rapids*.whl", ".")) if "extra" not in line]
    assert requires(project.file("*.whl")) == rapids_requires
    for prefix in project.as_printed(result["install"][0]):
        assert project.sh(f"{prefix}/bin/python cluster.py") == "2025.9.1 2025.9.1 stack-dask-dependency"
