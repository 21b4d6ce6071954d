/* Never run: the tests look up its addresses, as built for Cortex-M. */
#define OWN_FUNCTION __attribute__((noinline))

volatile int counter;

void innermost(void);
void helper(void);
void leaf(void);
void branch(void);
int main(void);

OWN_FUNCTION void innermost(void)
{
    counter++;
}

OWN_FUNCTION void helper(void)
{
    innermost();
    counter++;
}

static inline __attribute__((always_inline)) void poke(void)
{
    __asm__ volatile("leaf_fault: nop"); /* the leaf's fault */
}

OWN_FUNCTION void leaf(void)
{
    poke(); /* the inlined call */
}

OWN_FUNCTION void branch(void)
{
    helper();
    __asm__ volatile("branch_fault: nop");
}

int main(void)
{
    leaf(); /* the leaf's call */
    branch();
    return counter;
}
