"""Three small classes modelled on the examples in the ContExt paper (WODA 2008).

The paper shows only part of CalcEngine and describes Puzzle and Employee in
prose, so the door rules and the remaining methods are this project's own.
"""


class CalcEngine:
    """A four-button pocket calculator: digits, plus, minus, equals (and clear)."""

    def __init__(self):
        self.display_value = 0
        self.total = 0
        self.new_number = True
        self.adding = False
        self.subtracting = False

    def number_pressed(self, number):
        if self.new_number:
            self.display_value = number
        else:
            self.display_value = self.display_value * 10 + number
        self.new_number = False

    def equals(self):
        if self.adding:
            self.display_value = self.display_value + self.total
        elif self.subtracting:
            self.display_value = self.total - self.display_value
        self.adding = False
        self.subtracting = False
        self.new_number = True

    def plus(self):
        self.total = self.display_value
        self.adding = True
        self.subtracting = False
        self.new_number = True

    def minus(self):
        self.total = self.display_value
        self.adding = False
        self.subtracting = True
        self.new_number = True

    def clear(self):
        self.display_value = 0
        self.total = 0
        self.new_number = True
        self.adding = False
        self.subtracting = False


class Puzzle:
    """An agent on a 3x3 board. Row 0 is the top and has two doors.

    The goal is to stand in the top row while both doors are open.
    """

    def __init__(self):
        self.x = 1
        self.y = 2
        self.left_open = False
        self.right_open = False

    def move_forward(self):
        if self.y > 0:
            self.y -= 1
            if self.x == 0:
                self.left_open = not self.left_open
            elif self.x == 2:
                self.right_open = not self.right_open

    def move_backward(self):
        if self.y == 0:
            self.left_open = False
        if self.y < 2:
            self.y += 1

    def move_left(self):
        if self.x > 0:
            self.x -= 1
            if self.y == 1:
                self.right_open = not self.right_open

    def move_right(self):
        if self.x < 2:
            self.x += 1

    def is_solved(self):
        return self.y == 0 and self.left_open and self.right_open


ENGINEER = 0
SALESMAN = 1
MANAGER = 2


class Employee:
    """Monthly pay that depends on an integer occupation code."""

    def __init__(self, kind, salary, commission, bonus):
        self.kind = kind
        self.salary = salary
        self.commission = commission
        self.bonus = bonus

    def pay_amount(self):
        if self.kind == ENGINEER:
            return self.salary
        if self.kind == SALESMAN:
            return self.salary + self.commission
        if self.kind == MANAGER:
            return self.salary + self.bonus
        raise ValueError(f"unknown occupation code {self.kind}")

    def change_kind(self, kind):
        self.kind = kind

    def give_raise(self, amount):
        self.salary += amount
