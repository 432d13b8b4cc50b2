"""Start a real JupyterHub on loopback, and use the course and the apps as two students.

    sudo /opt/townlab/bin/python platforms/check_hub.py

That Python's environment is the shared install of docs/hosting.md, with playwright. Root is needed
to give each student a user id of their own, for which the install is read-only. No account is made.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "apps"))
import driving

STUDENTS = {"ada": 61001, "bo": 61002}
CONFIG = """
import os
from jupyterhub.spawner import SimpleLocalProcessSpawner

class Spawner(SimpleLocalProcessSpawner):
    def make_preexec_fn(self, name):
        def become():
            os.setgroups([])
            os.setgid({students}[name])
            os.setuid({students}[name])
            os.chdir(self.home_dir)
        return become

c.JupyterHub.spawner_class = Spawner
c.Spawner.home_dir_template = "{folder}/{{username}}"
c.Spawner.cmd = ["sh", "-c", "townlab course copy townlab-course && exec jupyterhub-singleuser"]
c.Spawner.default_url = "/lab/tree/townlab-course/00_tour.ipynb"
c.Spawner.environment = {{"TOWNLAB_APP_CITY": "san_francisco", "OMP_NUM_THREADS": "1"}}
c.Spawner.http_timeout = c.Spawner.start_timeout = 300
c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = "{password}"
c.Authenticator.allowed_users = set({students})
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}/campus/"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
"""


def as_student(name, folder, *command):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / name), "USER": name}
    ids = {"user": STUDENTS[name], "group": STUDENTS[name], "extra_groups": []}
    return subprocess.run(
        command, cwd=folder / name, env=environment, capture_output=True, text=True, **ids
    )


def log_in(browser, url, name, password):
    tab = driving.Tab(browser, url, (1400, 900))
    tab.page.fill("#username_input", name)
    tab.page.fill("#password_input", password)
    tab.page.click("#login_submit")
    tab.page.get_by_text("| Idle").wait_for()
    assert f"/campus/user/{name}/lab" in tab.page.url
    print(f"{name} has the course open, with a kernel", flush=True)
    return tab


def use_app(tab, url, name):
    tab.page.keyboard.press("Control+Shift+L")
    tab.page.locator(".jp-LauncherCard", has_text="townlab apps").wait_for()
    tab.page.goto(f"{url}user/{name}/townlab/")
    tab.faults.clear()  # JupyterLab's own
    tab.page.locator("a[href=siting]").click()
    tab.wait_for_map()
    tab.play_to(2)
    assert tab.page.url == f"{url}user/{name}/townlab/siting" and not tab.faults, tab.faults
    tab.page.goto("about:blank")
    print(f"{name} played the Siting app", flush=True)


def check(folder, url, password):
    assert as_student("ada", folder, "test", "-w", sys.prefix).returncode, "a writable install"
    with driving.chromium() as browser:
        for name in STUDENTS:
            tab = log_in(browser, url, name, password)
            use_app(tab, url, name)
        tab.page.goto(f"{url}user/ada/townlab/")
        tab.page.get_by_text("403").first.wait_for()
        print("bo is refused ada's apps", flush=True)
    chapter = "townlab-course/02_agents_and_huff.ipynb"
    done = as_student("bo", folder, "townlab", "course", "execute", chapter)
    assert done.returncode == 0, done.stderr
    print("bo ran a chapter with its checks", flush=True)


def main():
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["no_proxy"] = "127.0.0.1"
    driving.PATIENCE_S = 300
    ports, password = [driving.free_port() for _ in range(3)], secrets.token_hex()
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w") as file:
        (folder := Path(scratch)).chmod(0o711)
        for name, number in STUDENTS.items():
            (folder / name).mkdir(0o700)
            os.chown(folder / name, number, number)
        (config := folder / "jupyterhub_config.py").touch(0o600)
        config.write_text(
            CONFIG.format(students=STUDENTS, folder=folder, ports=ports, password=password)
        )
        hub = psutil.Popen(["jupyterhub"], cwd=folder, stdout=file, stderr=subprocess.STDOUT)
        try:
            driving.Server(hub, folder / "log").wait_for("JupyterHub is now running")
            check(folder, f"http://127.0.0.1:{ports[0]}/campus/", password)
        except BaseException:
            print((folder / "log").read_text()[-6000:])
            raise
        finally:
            started = hub.children(recursive=True)
            hub.terminate()
            for process in psutil.wait_procs([hub, *started], timeout=20)[1]:
                process.kill()


if __name__ == "__main__":
    main()
