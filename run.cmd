@echo off
rem For Windows: set up townlab's environment when it is missing or out of date, and run townlab.
setlocal
set "python=python"
py -3 -c "" >nul 2>nul && set "python=py -3"
%python% -c "import sys; sys.exit(sys.version_info < (3, 12))" >nul 2>nul || set "python=python"
%python% -c "import sys; sys.exit(sys.version_info < (3, 12))" >nul 2>nul
if errorlevel 1 (
    echo townlab: install Python 3.12 or later from https://www.python.org 1>&2
    exit /b 2
)
%python% "%~dp0platforms\set_up.py"
if errorlevel 1 exit /b 1
"%~dp0.venv\Scripts\python.exe" -m townlab %*
exit /b %errorlevel%
