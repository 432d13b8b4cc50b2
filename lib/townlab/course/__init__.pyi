from .book import build_book as build_book
from .checking import check as check
from .checking import expect as expect
from .checking import require as require
from .copying import copy_course as copy_course
from .copying import student_copy as student_copy
from .executing import execute as execute
from .source import chapters as chapters
