;;;; Where control goes, and the fewest counters from which every VOP's count follows.
;;;;
;;;; A run is a straight line of VOPs that all execute equally often. What flows into a run flows
;;;; out, unless it calls something, so most runs' counts are sums and differences of others'.
;;;; The counters go on the runs that look coldest. A trap or an interrupt that never returns
;;;; is a stop: it is counted when it happens, and enters the sums as one more way out.

(in-package "OPCOST-HOOKS")

(defstruct run
  (index 0)
  sites
  next        ; the runs that control can pass to
  leaks
  (heat 0.0)
  counter)    ; its index among the component's counters, if it has one

(defun label-table (sites)
  "For each label, its site, which part of that it is in, and the items from there on."
  (let ((table (make-hash-table :test 'eq)))
    (flet ((enter (site part items)
             (loop for tail on items
                   when (sb-assem:label-p (first tail))
                     do (setf (gethash (first tail) table) (list site part tail)))))
      (loop for site across sites
            do (enter site :header (site-header site))
               (enter site :body (site-body site))
               (enter site :elsewhere (site-elsewhere site))))
    table))

(defun addressed-labels (items sites labels)
  "The labels that control can reach other than by a plain jump: calls, jump tables and restarts."
  (loop for label being the hash-keys of labels do (setf (sb-assem:label-usedp label) nil))
  (labels ((mark (thing)
             (typecase thing
               (sb-assem:label (setf (sb-assem:label-usedp thing) t))
               (sb-c:fixup (mark (sb-c:fixup-offset thing)))
               (sb-x86-64-asm::ea (sb-assem::%mark-used-labels thing) (mark (sb-x86-64-asm::ea-disp thing)))
               (sb-c::restart-location (mark (sb-c::restart-location-label thing))))))
    (dolist (item items)
      (when (and (instruction-p item) (not (jump-label item)))
        (mapc #'mark (sb-assem:stmt-operands item))))
    (loop for site across sites
          when (site-vop site)
            do (dolist (info (sb-c::vop-codegen-info (site-vop site)))
                 (let ((context (if (consp info) (first info) info)))
                   (when (typep context 'sb-c::restart-location) (mark context))))))
  (loop for label being the hash-keys of labels when (sb-assem:label-usedp label) collect label))

(defun site-block (site)
  (sb-c::ir2-block-block (sb-c::vop-block (site-vop site))))

(defun error-site-p (site)
  "Whether SITE is an unconditional trap, such as TYPE-CHECK-ERROR."
  (let ((body (site-body site)))
    (and (find-if (lambda (item) (mnemonic-in item break)) body)
         (notany (lambda (item) (mnemonic-in item jmp)) body)
         (search "ERROR" (site-name site)))))

(defun falls-through-p (site)
  (let ((last (find-if #'instruction-p (site-body site) :from-end t)))
    (not (and last
              (or (mnemonic-in last ret)
                  (and (mnemonic-in last jmp) (not (conditional-p last))))))))

(defun link-sites (sites labels addressed)
  "Sets each site's TARGETS, LEAKS, OPEN and JOINS."
  (flet ((way-in (label)
           ;; The site that a jump to LABEL starts. Without one, the site that it lands inside.
           (destructuring-bind (site part tail) (gethash label labels)
             (cond ((eq part :header) site)
                   ((and (eq part :body) (notany #'instruction-p tail)) (aref sites (1+ (site-index site))))
                   (t (values nil site))))))
    (dolist (label addressed)
      (multiple-value-bind (site inside) (way-in label)
        (if site (setf (site-open site) t) (setf (site-leaks inside) t))))
    (loop for site across sites
          for index from 1 below (length sites)
          do (when (error-site-p site) (setf (site-leaks site) t))
             (when (and (falls-through-p site) (not (site-leaks-for-good-p site (aref sites index))))
               (push (aref sites index) (site-targets site)))
             (dolist (item (append (site-body site) (site-elsewhere site)))
               (let ((label (jump-label item)))
                 (cond ((and label (gethash label labels))
                        (multiple-value-bind (target inside) (way-in label)
                          (cond (target
                                 (pushnew target (site-targets site))
                                 (unless (= (site-index target) index) (setf (site-joins target) t)))
                                ((not (eq inside site))
                                 (setf (site-leaks site) t (site-leaks inside) t)))))
                       ((and (mnemonic-in item call jmp ret) (not (refills-heap-region-p item)))
                        (setf (site-leaks site) t))))))))

(defun site-leaks-for-good-p (site next)
  "Whether SITE signals an error and ends its block, which has no successor."
  (and (error-site-p site)
       (or (null (site-vop next)) (not (eq (site-block next) (site-block site))))
       (every (lambda (block) (null (sb-c::block-start block))) (sb-c::block-succ (site-block site)))))

(defun group-runs (sites)
  (let ((runs (make-array 16 :adjustable t :fill-pointer 0)))
    (loop for previous = nil then site
          for site across sites
          while (site-vop site)
          do (unless (and previous
                          (not (or (site-leaks previous) (site-open site) (site-joins site)))
                          (equal (site-targets previous) (list site)))
               (vector-push-extend (make-run :index (length runs)) runs))
             (push site (run-sites (setf (site-run site) (aref runs (1- (length runs)))))))
    (loop for run across runs
          for last = (first (run-sites run))
          do (setf (run-next run) (remove nil (mapcar #'site-run (site-targets last)))
                   (run-leaks run) (or (site-leaks last) (notevery #'site-vop (site-targets last)))
                   (run-sites run) (nreverse (run-sites run))))
    runs))

(defun run-open (run)
  (site-open (first (run-sites run))))

(defun estimate-heat (runs)
  "Guesses how often each run executes: errors are rare, and loops go round."
  (labels ((depth (run)
             (let ((loop (sb-c::block-loop (site-block (first (run-sites run))))))
               (if loop (sb-c::loop-depth loop) 0)))
           (odds (from to)
             (cond ((error-site-p (car (last (run-sites to)))) 0.001)
                   ((< (depth to) (depth from)) 0.1)
                   (t 1.0))))
    (let ((inflows (make-array (length runs) :initial-element nil)))
      (loop for from across runs
            for odds = (mapcar (lambda (to) (odds from to)) (run-next from))
            for total = (reduce #'+ odds)
            do (loop for to in (run-next from)
                     for share in odds
                     do (push (cons from (/ share total)) (aref inflows (run-index to)))))
      (loop repeat 8
            do (loop for run across runs
                     for heat = (+ (if (run-open run) 1.0 0.0)
                                   (loop for (from . share) in (aref inflows (run-index run))
                                         sum (* share (run-heat from))))
                     ;; The floor keeps clear of denormals.
                     do (setf (run-heat run) (max heat 1e-20)))))))

(defun flags-live-p (site sites labels)
  "Whether code from the start of SITE on may read a flag that INC changes."
  (let ((items (site-body site)))
    (loop repeat 100
          for item = (pop items)
          do (cond ((null item)
                    (unless (site-vop site) (return nil))
                    (setf site (aref sites (1+ (site-index site)))
                          items (append (site-header site) (site-body site))))
                   ((and (jump-label item) (not (conditional-p item)))
                    (destructuring-bind (&optional target part tail) (gethash (jump-label item) labels)
                      (setf site target)
                      (case part
                        (:header (setf items (append tail (site-body site))))
                        (:body (setf items tail))
                        (t (return t)))))
                   ((mnemonic-in item jmp) (return (conditional-p item)))
                   ((mnemonic-in item set cmov lahf pushf adox into jrcxz loop loopz loopnz byte .byte)
                    (return t))
                   ((mnemonic-in item add adc sub sbb cmp test and or xor neg inc dec mul imul div idiv
                                 comiss comisd ucomiss ucomisd xadd cmpxchg call ret break)
                    (return nil)))
          finally (return t))))

(defun balance-equations (runs)
  "Equations (TOTAL . PARTS) over variables, and how many of those there are. With n runs, variable i
is the count of run i, n + i is how often it stopped, and the rest are the flows from run to run."
  (let* ((variables (* 2 (length runs)))
         (inflows (make-array (length runs) :initial-element nil))
         (equations
           (loop for run across runs
                 for outflows = (loop for next in (run-next run)
                                      do (push variables (aref inflows (run-index next)))
                                      collect (1- (incf variables)))
                 unless (run-leaks run)
                   collect (list* (run-index run) (+ (length runs) (run-index run)) outflows))))
    (loop for run across runs
          unless (run-open run)
            do (push (cons (run-index run) (aref inflows (run-index run))) equations))
    (values equations variables)))

(defun place-counters (runs cost)
  "Gives counters to runs, cheapest first by COST, until every run's count is known.
Returns the steps (VARIABLE ADDED SUBTRACTED) that work out the others, and how many variables they use."
  (multiple-value-bind (equations variables) (balance-equations runs)
    (let ((known (make-array variables :initial-element nil))
          (uses (make-array variables :initial-element nil))
          (pending equations)
          (counters 0)
          (steps nil))
      (fill known t :start (length runs) :end (* 2 (length runs)))
      (dolist (equation equations)
        (dolist (variable equation) (push equation (aref uses variable))))
      (labels ((unknown-p (variable) (not (aref known variable)))
               (learn (variable)
                 (setf (aref known variable) t
                       pending (append (aref uses variable) pending)))
               (deduce ()
                 (loop for equation = (pop pending)
                       for rest = (member-if #'unknown-p equation)
                       while equation
                       when (and rest (notany #'unknown-p (rest rest)))
                         do (destructuring-bind (total . parts) equation
                              (push (if (eq rest equation)
                                        (list total (coerce parts 'vector) #())
                                        (list (first rest)
                                              (vector total)
                                              (coerce (remove (first rest) parts) 'vector)))
                                    steps))
                            (learn (first rest)))))
        (deduce)
        (loop for (nil . run) in (stable-sort (map 'list (lambda (run) (cons (funcall cost run) run)) runs)
                                              #'< :key #'car)
              when (unknown-p (run-index run))
                do (setf (run-counter run) (1- (incf counters)))
                   (learn (run-index run))
                   (deduce)))
      (values (coerce (nreverse steps) 'vector) variables))))
